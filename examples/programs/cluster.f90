! Clusters eight rows by each method.
program cluster
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use botrys
  implicit none
  real(real64), target :: x(8, 2)
  real(real32), target :: turned(2, 8)
  real(real64), allocatable :: tree(:, :), widths(:), distances(:)
  real(real64) :: average
  integer, allocatable :: labels(:)
  integer, parameter :: expected(8) = [1, 1, 1, 1, 2, 2, 2, 2]
  type(botrys_context) :: context
  type(botrys_fit) :: fit
  type(botrys_data) :: vast

  x(:, 1) = [0, 0, 3, 3, 20, 20, 23, 23]
  x(:, 2) = [0, 4, 0, 4, 50, 54, 50, 54]
  turned = real(transpose(x), real32)
  call check(botrys_open(context, threads=2))

  call check(botrys_kmeans(context, botrys_rows(x), 2, fit))
  print *, "The second centre is", fit%centers(2, :)
  if (any(fit%labels /= expected) .or. any(abs(fit%centers(2, :) - [21.5, 52.0]) > 1e-9)) error stop "k-means"

  call check(botrys_pam(context, botrys_columns_as_rows(botrys_rows(turned)), 2, fit, metric="manhattan"))
  if (any(fit%labels(fit%medoids) /= [1, 2]) .or. abs(fit%objective - 28) > 1e-9) error stop "PAM"
  call check(botrys_gmm(context, botrys_rows(x), 2, fit, family="EEI"))
  if (abs(fit%covariances(2, 2, 1) - 4) > 1e-9) error stop "mixture"
  call check(botrys_gmm(context, botrys_rows(x), 2, fit, family="EEI", memberships=.false., covariances=.false.))
  if (any(fit%labels /= expected) .or. allocated(fit%memberships) .or. allocated(fit%covariances)) error stop "labels only"
  call check(botrys_fuzzy(context, botrys_rows(x), 2, fit))
  if (fit%memberships(5, 2) < 0.99) error stop "fuzzy"

  call check(botrys_hclust(context, botrys_rows(x), tree, linkage="ward"))
  call check(botrys_cut(tree, 2, labels))
  call check(botrys_silhouette(context, botrys_rows(x), labels, widths, average))
  if (any(labels /= expected) .or. average < 0.9) error stop "tree"
  call check(botrys_distances(context, botrys_rows(x(1:4:3, :)), distances))
  if (abs(distances(1) - 5) > 1e-9) error stop "distances"

  ! No failure ends the program.
  if (botrys_kmeans(context, botrys_rows(x), 2, fit, weights=x(:3, 1)) /= botrys_usage_error) error stop "too few weights"
  if (index(botrys_error(), "one weight for each row") == 0) error stop "the message for weights"
  if (botrys_silhouette(context, botrys_rows(x), labels(:3), widths, average) /= botrys_usage_error) error stop "too few labels"
  if (botrys_cut(tree(:3, :), 2, labels) /= botrys_usage_error) error stop "not a tree"
  vast = botrys_rows(x)
  vast%rows = 10**9
  vast%row_stride = 0
  if (botrys_distances(context, vast, distances) /= botrys_memory_error) error stop "too many distances"
  if (botrys_kmeans(context, botrys_rows(x), 9, fit) /= botrys_input_error) error stop "k above the rows"
  if (index(botrys_error(), "k is 9") == 0) error stop "the message for k"
  print *, "With k = 9: ", botrys_error()
  call botrys_close(context)

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= botrys_ok) error stop botrys_error()
  end subroutine

end program
