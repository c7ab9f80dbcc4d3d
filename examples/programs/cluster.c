/* Clusters six rows, and shows how an error comes back. */
#include <botrys/c_api.h>
#include <stdio.h>

int main(void) {
  const double values[6][2] = {{0, 0}, {0, 1}, {1, 0}, {9, 9}, {9, 10}, {10, 9}};
  const botrys_matrix data = botrys_doubles(&values[0][0], 6, 2);
  int32_t labels[6];
  double centers[2][2];
  botrys_result result = {.labels = labels, .centers = &centers[0][0]};
  botrys_options options = botrys_default_options(2);

  botrys_context* context = NULL;
  if (botrys_context_create(NULL, &context) != BOTRYS_OK ||
      botrys_kmeans(context, &data, &options, &result) != BOTRYS_OK) {
    fprintf(stderr, "%s\n", botrys_last_error());
    botrys_context_destroy(context);
    return 1;
  }
  printf("The second centre is (%g, %g), and the WGSS %g\n", centers[1][0], centers[1][1], result.objective);

  options.k = 7;
  const botrys_status refused = botrys_kmeans(context, &data, &options, &result);
  printf("With k = 7: %s\n", botrys_last_error());
  botrys_context_destroy(context);
  return labels[2] == 0 && labels[3] == 1 && refused == BOTRYS_INPUT_ERROR ? 0 : 1;
}
