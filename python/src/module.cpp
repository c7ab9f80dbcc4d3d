// The extension botrys._core: its classes and errors.
#include "python/src/input.h"

NB_MODULE(_core, module) {
  using namespace botrys;
  using namespace botrys::python;
  module.attr("version") = std::string(version());
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const TooFewRowsError& error) {
      const nb::object kind = nb::module_::import_("botrys._errors").attr("TooFewRowsError");
      PyErr_SetObject(kind.ptr(), kind(error.what(), error.distinct()).ptr());
    } catch (const UsageError& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const InputError& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const MemoryError& error) {
      PyErr_SetString(PyExc_MemoryError, error.what());
    } catch (const FileError& error) {
      PyErr_SetString(PyExc_OSError, error.what());
    }
  });
  nb::set_leak_warnings(false);  // A thread keeps its session until it ends.
  nb::class_<Session>(module, "Session")
      .def(nb::init<const std::string&, int, bool>())
      .def("call_on_device", &Session::call_on_device);
  nb::class_<Input>(module, "Input")
      .def(nb::init<const Array&>())
      .def(nb::init<const Array&, bool>())
      .def(nb::init<const std::vector<FrameColumn>&>());
  add_model(module);
  add_methods(module);
  add_kmeans(module);
}
