/* The C API. docs/embedding.md has an example. Rows and clusters count from 0, and results are row-major. */
#ifndef BOTRYS_C_API_H_
#define BOTRYS_C_API_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum botrys_status {
  BOTRYS_OK = 0,
  BOTRYS_USAGE_ERROR = 1, /* An argument is out of range, or contradicts another. */
  BOTRYS_INPUT_ERROR = 2, /* The data cannot give the result. */
  BOTRYS_FILE_ERROR = 3,
  BOTRYS_MEMORY_ERROR = 4,
  BOTRYS_DEVICE_ERROR = 5,
  BOTRYS_CANCELLED = 6,
  BOTRYS_OTHER_ERROR = 7
} botrys_status;

const char* botrys_version(void);

/* The message of this thread's last call; empty if that went well. It lasts until the thread's next call. */
const char* botrys_last_error(void);

/* All zero gives the defaults. */
typedef struct botrys_context_options {
  const char* device; /* "auto", "cpu", "cuda" or "cuda:N". */
  int32_t threads;
  int32_t has_stream; /* Whether to queue all kernels on `stream`, a cudaStream_t. */
  void* stream;
  int64_t memory_limit;
  int (*on_progress)(void* user, double fraction); /* Returning 0 cancels. */
  void (*on_notice)(void* user, const char* message);
  void* user;
} botrys_context_options;

/* It serves one call at a time. Separate contexts can be used at once. */
typedef struct botrys_context botrys_context;

/* `options` may be null. */
botrys_status botrys_context_create(const botrys_context_options* options, botrys_context** context);
void botrys_context_destroy(botrys_context* context);

/* A view of the caller's values. Strides count values. */
typedef struct botrys_matrix {
  const void* data;
  int64_t rows, cols, row_stride, col_stride;
  int32_t bits;   /* 32 for float, 64 for double. */
  int32_t device; /* -1 for host memory, or the GPU that has the values. */
} botrys_matrix;

botrys_matrix botrys_floats(const float* row_major, int64_t rows, int64_t cols);
botrys_matrix botrys_doubles(const double* row_major, int64_t rows, int64_t cols);

/* Take them from botrys_default_options. Texts are as on the command line, and null is the default. */
typedef struct botrys_options {
  int64_t k;
  int64_t max_iterations;
  double tolerance; /* Negative: the method's own. */
  double fuzziness;
  uint64_t seed;
  int64_t restarts;      /* 0: as the size of the data allows. */
  const char* metric;    /* "given" takes a square matrix of distances. */
  const char* variant;   /* A mixture's family, or PAM's algorithm. */
  const double* weights; /* One for each row. */
  const double* start;   /* k x cols centres, for k-means and fuzzy clusters. */
  const char* checkpoint;
} botrys_options;

botrys_options botrys_default_options(int64_t k);

typedef struct botrys_model botrys_model;

/* The caller points each array that it wants to enough memory, and leaves the others null. */
typedef struct botrys_result {
  int32_t* labels;      /* rows */
  double* centers;      /* k x cols: centres, medoids or means */
  double* memberships;  /* rows x k, for mixtures and fuzzy clusters */
  int64_t* medoids;     /* k rows, for PAM */
  double* weights;      /* k, for mixtures */
  double* covariances;  /* k x cols x cols, for mixtures */
  botrys_model** model; /* For botrys_predict; the caller destroys it. */
  double objective;     /* The WGSS, the cost, the log-likelihood or the fuzzy objective. */
  double bic;           /* For mixtures. Higher is better. */
  int64_t iterations;
  int32_t converged;
} botrys_result;

botrys_status botrys_kmeans(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                            botrys_result* result);
botrys_status botrys_pam(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                         botrys_result* result);
botrys_status botrys_gmm(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                         botrys_result* result);
botrys_status botrys_fuzzy(botrys_context* context, const botrys_matrix* data, const botrys_options* options,
                           botrys_result* result);

/* `tree` gets SciPy's linkage matrix, (rows - 1) x 4. */
botrys_status botrys_hclust(botrys_context* context, const botrys_matrix* data, const char* metric,
                            const char* linkage, double* tree);
botrys_status botrys_cut(const double* tree, int64_t rows, int64_t k, int32_t* labels);

/* `condensed` gets the upper triangle by rows, rows (rows - 1) / 2 values. */
botrys_status botrys_distances(botrys_context* context, const botrys_matrix* data, const char* metric,
                               double* condensed);

/* `widths` has one for each row, or is null. */
botrys_status botrys_silhouette(botrys_context* context, const botrys_matrix* data, const char* metric,
                                const int32_t* labels, double* widths, double* average);

/* Each column's location and scale: z = (x - location) / scale. */
botrys_status botrys_fit_scaling(botrys_context* context, const botrys_matrix* data, const char* method,
                                 double* locations, double* scales);

/* `data` is in the space that was clustered, so a model that transforms its columns is refused. `memberships`
 * may be null. */
botrys_status botrys_predict(botrys_context* context, const botrys_model* model, const botrys_matrix* data,
                             int32_t* labels, double* memberships);
int64_t botrys_model_k(const botrys_model* model);
botrys_status botrys_model_save(const botrys_model* model, const char* path);
botrys_status botrys_model_load(botrys_context* context, const char* path, botrys_model** model);
void botrys_model_destroy(botrys_model* model);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
