// The errors that the library throws. Each message is one line that names the cause and the place.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace botrys {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option is out of range, or contradicts another.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The data cannot give the result that was asked for.
class InputError : public Error {
 public:
  using Error::Error;
};

/// An InputError at a row of a matrix, at a column, or at both. The other is negative.
class CellError : public InputError {
 public:
  CellError(std::int64_t row, std::int64_t column, std::string reason)
      : InputError((row < 0 ? "" : "row " + std::to_string(row)) + (row < 0 || column < 0 ? "" : ", ") +
                   (column < 0 ? "" : "column " + std::to_string(column)) + ": " + reason),
        row_(row),
        column_(column),
        reason_(std::move(reason)) {}

  std::int64_t row() const { return row_; }
  std::int64_t column() const { return column_; }
  const std::string& reason() const { return reason_; }

 private:
  std::int64_t row_, column_;
  std::string reason_;
};

/// An InputError for more clusters than the data has distinct rows.
class TooFewRowsError : public InputError {
 public:
  TooFewRowsError(const std::string& message, std::int64_t distinct)
      : InputError(message), distinct_(distinct) {}

  std::int64_t distinct() const { return distinct_; }

 private:
  std::int64_t distinct_;
};

/// A file cannot be read or written.
class FileError : public Error {
 public:
  using Error::Error;
};

/// The job does not fit in host or device memory.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// The GPU is missing or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// The progress callback asked to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace botrys
