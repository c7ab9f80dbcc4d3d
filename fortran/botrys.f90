! Fortran 2018 over the C API. Data is x(rows, columns), in real32 or real64, and labels and medoids count from 1.
! Each function returns 0 or an error code, and botrys_error() then gives the message.
module botrys
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: botrys_context, botrys_data, botrys_fit, botrys_rows, botrys_columns_as_rows, botrys_open, botrys_close, botrys_error
  public :: botrys_kmeans, botrys_pam, botrys_gmm, botrys_fuzzy, botrys_hclust, botrys_cut, botrys_silhouette, botrys_distances

  integer, parameter, public :: botrys_ok = 0, botrys_usage_error = 1, botrys_input_error = 2, botrys_file_error = 3, &
                                botrys_memory_error = 4, botrys_device_error = 5, botrys_cancelled = 6, botrys_other_error = 7

  type :: botrys_context
    type(c_ptr), private :: handle = c_null_ptr
  end type

  ! A view: the array must have the target attribute, and outlive it.
  type, bind(c) :: botrys_data
    type(c_ptr) :: values
    integer(c_int64_t) :: rows, cols, row_stride, col_stride
    integer(c_int32_t) :: bits, device = -1
  end type

  ! A method allocates only what it gives.
  type :: botrys_fit
    integer(c_int32_t), allocatable :: labels(:)
    integer(c_int64_t), allocatable :: medoids(:)
    real(c_double), allocatable :: centers(:, :)      ! (k, columns)
    real(c_double), allocatable :: memberships(:, :)  ! (rows, k)
    real(c_double), allocatable :: weights(:)
    real(c_double), allocatable :: covariances(:, :, :)  ! (columns, columns, k)
    real(c_double) :: objective = 0, bic = 0
    integer(c_int64_t) :: iterations = 0
    logical :: converged = .false.
  end type

  type, bind(c) :: context_options
    type(c_ptr) :: device = c_null_ptr
    integer(c_int32_t) :: threads = 0, has_stream = 0
    type(c_ptr) :: stream = c_null_ptr
    integer(c_int64_t) :: memory_limit = 0
    type(c_funptr) :: on_progress = c_null_funptr, on_notice = c_null_funptr
    type(c_ptr) :: user = c_null_ptr
  end type

  type, bind(c) :: fit_options
    integer(c_int64_t) :: k, max_iterations
    real(c_double) :: tolerance, fuzziness
    integer(c_int64_t) :: seed, restarts
    type(c_ptr) :: metric, variant, weights, start, checkpoint
  end type

  type, bind(c) :: fit_result
    type(c_ptr) :: labels = c_null_ptr, centers = c_null_ptr, memberships = c_null_ptr, medoids = c_null_ptr, &
                   weights = c_null_ptr, covariances = c_null_ptr, model = c_null_ptr
    real(c_double) :: objective = 0, bic = 0
    integer(c_int64_t) :: iterations = 0
    integer(c_int32_t) :: converged = 0
  end type

  ! The message of a failure that never reached the C API.
  character(60) :: refusal = ""
  !$omp threadprivate(refusal)

  ! x(rows, columns), which may be a section with strides.
  interface botrys_rows
    module procedure rows_32, rows_64
  end interface

  abstract interface
    integer(c_int) function method(context, data, options, result) bind(c)
      import
      type(c_ptr), value :: context
      type(botrys_data), intent(in) :: data
      type(fit_options), intent(in) :: options
      type(fit_result), intent(inout) :: result
    end function
  end interface
  procedure(method), bind(c, name="botrys_kmeans") :: c_kmeans
  procedure(method), bind(c, name="botrys_pam") :: c_pam
  procedure(method), bind(c, name="botrys_gmm") :: c_gmm
  procedure(method), bind(c, name="botrys_fuzzy") :: c_fuzzy

  interface
    integer(c_int) function c_create(options, context) bind(c, name="botrys_context_create")
      import
      type(context_options), intent(in) :: options
      type(c_ptr), intent(out) :: context
    end function
    subroutine c_destroy(context) bind(c, name="botrys_context_destroy")
      import
      type(c_ptr), value :: context
    end subroutine
    type(c_ptr) function c_last_error() bind(c, name="botrys_last_error")
      import
    end function
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    type(fit_options) function c_defaults(k) bind(c, name="botrys_default_options")
      import
      integer(c_int64_t), value :: k
    end function
    integer(c_int) function c_hclust(context, data, metric, linkage, tree) bind(c, name="botrys_hclust")
      import
      type(c_ptr), value :: context
      type(botrys_data), intent(in) :: data
      character(kind=c_char), intent(in) :: metric(*), linkage(*)
      real(c_double), intent(out) :: tree(*)
    end function
    integer(c_int) function c_cut(tree, rows, k, labels) bind(c, name="botrys_cut")
      import
      real(c_double), intent(in) :: tree(*)
      integer(c_int64_t), value :: rows, k
      integer(c_int32_t), intent(out) :: labels(*)
    end function
    integer(c_int) function c_distances(context, data, metric, condensed) bind(c, name="botrys_distances")
      import
      type(c_ptr), value :: context
      type(botrys_data), intent(in) :: data
      character(kind=c_char), intent(in) :: metric(*)
      real(c_double), intent(out) :: condensed(*)
    end function
    integer(c_int) function c_silhouette(context, data, metric, labels, widths, average) bind(c, name="botrys_silhouette")
      import
      type(c_ptr), value :: context
      type(botrys_data), intent(in) :: data
      character(kind=c_char), intent(in) :: metric(*)
      integer(c_int32_t), intent(in) :: labels(*)
      real(c_double), intent(out) :: widths(*), average
    end function
  end interface

contains

  function c_text(text)
    character(*), intent(in), optional :: text
    character(:, c_char), allocatable :: c_text
    c_text = c_null_char
    if (present(text)) c_text = trim(text)//c_null_char
  end function

  ! It also drops the refusal of an earlier call.
  integer function require(condition, code, message) result(status)
    logical, intent(in) :: condition
    integer, intent(in) :: code
    character(*), intent(in) :: message
    status = merge(botrys_ok, code, condition)
    if (refusal /= "") refusal = ""
    if (.not. condition) refusal = message
  end function

  integer function allocation(stat) result(status)
    integer, intent(in) :: stat
    status = require(stat == 0, botrys_memory_error, "there is not enough memory for the results")
  end function

  logical function wanted(flag)
    logical, intent(in), optional :: flag
    wanted = .true.
    if (present(flag)) wanted = flag
  end function

  ! From the places of the first value, and of the last in its column and in its row.
  type(botrys_data) function view_of(first, down, across, sizes, bytes) result(view)
    type(c_ptr), intent(in) :: first, down, across
    integer(c_int64_t), intent(in) :: sizes(2)
    integer, intent(in) :: bytes
    integer(c_int64_t) :: steps(2)
    steps = ([transfer(down, 0_c_intptr_t), transfer(across, 0_c_intptr_t)] - transfer(first, 0_c_intptr_t))/bytes
    steps = steps/max(sizes - 1, 1_c_int64_t)
    view = botrys_data(first, sizes(1), sizes(2), steps(1), steps(2), 8*bytes)
  end function

  type(botrys_data) function rows_32(x) result(view)
    real(c_float), intent(in), target :: x(:, :)
    view = botrys_data(c_null_ptr, 0, 0, 0, 0, 32)
    if (size(x, kind=c_int64_t) > 0) &
      view = view_of(c_loc(x(1, 1)), c_loc(x(size(x, 1, c_int64_t), 1)), c_loc(x(1, size(x, 2, c_int64_t))), shape(x, c_int64_t), 4)
  end function

  type(botrys_data) function rows_64(x) result(view)
    real(c_double), intent(in), target :: x(:, :)
    view = botrys_data(c_null_ptr, 0, 0, 0, 0, 64)
    if (size(x, kind=c_int64_t) > 0) &
      view = view_of(c_loc(x(1, 1)), c_loc(x(size(x, 1, c_int64_t), 1)), c_loc(x(1, size(x, 2, c_int64_t))), shape(x, c_int64_t), 8)
  end function

  ! For data that is kept as x(columns, rows), which botrys reads in place.
  type(botrys_data) function botrys_columns_as_rows(view) result(turned)
    type(botrys_data), intent(in) :: view
    turned = botrys_data(view%values, view%cols, view%rows, view%col_stride, view%row_stride, view%bits, view%device)
  end function

  function botrys_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    if (refusal /= "") then
      message = trim(refusal)
      return
    end if
    call c_f_pointer(c_last_error(), letters, [c_length(c_last_error())])
    allocate (character(size(letters)) :: message)
    if (size(letters) > 0) message = transfer(letters, message)
  end function

  integer function botrys_open(context, device, threads) result(status)
    type(botrys_context), intent(out) :: context
    character(*), intent(in), optional :: device
    integer, intent(in), optional :: threads
    character(:, c_char), allocatable, target :: name
    type(context_options) :: options
    refusal = ""
    name = c_text(device)
    options%device = c_loc(name)
    if (present(threads)) options%threads = threads
    status = c_create(options, context%handle)
  end function

  subroutine botrys_close(context)
    type(botrys_context), intent(inout) :: context
    call c_destroy(context%handle)
    context%handle = c_null_ptr
  end subroutine

  ! The fit's other arrays are allocated already, if the method gives them.
  integer function run(c_method, context, data, k, fit, graded, seed, weights, metric, variant, restarts, max_iterations, &
                       tolerance, fuzziness) result(status)
    procedure(method) :: c_method
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    integer, intent(in) :: k
    type(botrys_fit), intent(inout), target :: fit
    logical, intent(in) :: graded
    integer, intent(in), optional :: seed, restarts, max_iterations
    real(c_double), intent(in), optional :: weights(:), tolerance, fuzziness
    character(*), intent(in), optional :: metric, variant
    character(:, c_char), allocatable, target :: metric_name, variant_name
    real(c_double), allocatable, target :: centers(:, :), memberships(:, :), row_weights(:)
    type(fit_options) :: options
    type(fit_result) :: result
    integer :: stat, stats(3)

    options = c_defaults(int(k, c_int64_t))
    metric_name = c_text(metric)
    variant_name = c_text(variant)
    options%metric = c_loc(metric_name)
    options%variant = c_loc(variant_name)
    if (present(seed)) options%seed = seed
    if (present(restarts)) options%restarts = restarts
    if (present(max_iterations)) options%max_iterations = max_iterations
    if (present(tolerance)) options%tolerance = tolerance
    if (present(fuzziness)) options%fuzziness = fuzziness
    if (present(weights)) then
      status = require(size(weights, kind=c_int64_t) == data%rows, botrys_usage_error, "there must be one weight for each row")
      if (status /= botrys_ok) return
      allocate (row_weights, source=weights, stat=stat)
      status = allocation(stat)
      if (status /= botrys_ok) return
      options%weights = c_loc(row_weights)
    end if

    allocate (fit%labels(data%rows), stat=stats(1))
    allocate (centers(data%cols, k), stat=stats(2))
    allocate (memberships(k, merge(data%rows, 0_c_int64_t, graded)), stat=stats(3))
    status = allocation(maxval(abs(stats)))
    if (status /= botrys_ok) return
    result%labels = c_loc(fit%labels)
    if (metric_name /= "given"//c_null_char) result%centers = c_loc(centers)
    if (graded) result%memberships = c_loc(memberships)
    if (allocated(fit%medoids)) result%medoids = c_loc(fit%medoids)
    if (allocated(fit%weights)) result%weights = c_loc(fit%weights)
    if (allocated(fit%covariances)) result%covariances = c_loc(fit%covariances)
    status = c_method(context%handle, data, options, result)
    if (status /= botrys_ok) return

    ! The library's own copies are gone by now, so these add nothing to the peak.
    stat = 0
    if (c_associated(result%centers)) allocate (fit%centers(k, data%cols), stat=stat)
    if (graded .and. stat == 0) allocate (fit%memberships(data%rows, k), stat=stat)
    status = allocation(stat)
    if (status /= botrys_ok) return
    fit%labels = fit%labels + 1
    if (allocated(fit%centers)) fit%centers(:, :) = transpose(centers)
    if (graded) fit%memberships(:, :) = transpose(memberships)
    if (allocated(fit%medoids)) fit%medoids = fit%medoids + 1
    fit%objective = result%objective
    fit%bic = result%bic
    fit%iterations = result%iterations
    fit%converged = result%converged /= 0
  end function

  integer function botrys_kmeans(context, data, k, fit, seed, weights, metric, restarts, max_iterations, tolerance) result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    integer, intent(in) :: k
    type(botrys_fit), intent(out) :: fit
    integer, intent(in), optional :: seed, restarts, max_iterations
    real(c_double), intent(in), optional :: weights(:), tolerance
    character(*), intent(in), optional :: metric
    status = run(c_kmeans, context, data, k, fit, .false., seed, weights, metric, "", restarts, max_iterations, tolerance)
  end function

  integer function botrys_fuzzy(context, data, k, fit, seed, weights, fuzziness, max_iterations, tolerance, memberships) &
    result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    integer, intent(in) :: k
    type(botrys_fit), intent(out) :: fit
    integer, intent(in), optional :: seed, max_iterations
    real(c_double), intent(in), optional :: weights(:), fuzziness, tolerance
    logical, intent(in), optional :: memberships
    status = run(c_fuzzy, context, data, k, fit, wanted(memberships), seed, weights, "", "", 0, max_iterations, tolerance, &
                 fuzziness)
  end function

  integer function botrys_pam(context, data, k, fit, seed, weights, metric, algorithm) result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    integer, intent(in) :: k
    type(botrys_fit), intent(out) :: fit
    integer, intent(in), optional :: seed
    real(c_double), intent(in), optional :: weights(:)
    character(*), intent(in), optional :: metric, algorithm
    integer :: stat
    allocate (fit%medoids(k), stat=stat)
    status = allocation(stat)
    if (status == botrys_ok) status = run(c_pam, context, data, k, fit, .false., seed, weights, metric, algorithm)
  end function

  ! Without a family, the best by BIC.
  integer function botrys_gmm(context, data, k, fit, seed, weights, family, max_iterations, tolerance, memberships, &
                              covariances) result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    integer, intent(in) :: k
    type(botrys_fit), intent(out) :: fit
    integer, intent(in), optional :: seed, max_iterations
    real(c_double), intent(in), optional :: weights(:), tolerance
    character(*), intent(in), optional :: family
    logical, intent(in), optional :: memberships, covariances
    integer :: stat
    allocate (fit%weights(k), stat=stat)
    if (wanted(covariances) .and. stat == 0) allocate (fit%covariances(data%cols, data%cols, k), stat=stat)
    status = allocation(stat)
    if (status /= botrys_ok) return
    status = run(c_gmm, context, data, k, fit, wanted(memberships), seed, weights, "", family, 0, max_iterations, tolerance)
  end function

  ! tree(:, i) is row i of SciPy's linkage matrix, whose nodes count from 0.
  integer function botrys_hclust(context, data, tree, metric, linkage) result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    real(c_double), allocatable, intent(out) :: tree(:, :)
    character(*), intent(in), optional :: metric, linkage
    integer :: stat
    allocate (tree(4, data%rows - 1), stat=stat)
    status = allocation(stat)
    if (status == botrys_ok) status = c_hclust(context%handle, data, c_text(metric), c_text(linkage), tree)
  end function

  integer function botrys_cut(tree, k, labels) result(status)
    real(c_double), intent(in) :: tree(:, :)
    integer, intent(in) :: k
    integer(c_int32_t), allocatable, intent(out) :: labels(:)
    integer :: stat
    status = require(size(tree, 1) == 4, botrys_usage_error, "a tree has the shape (4, rows - 1)")
    if (status /= botrys_ok) return
    allocate (labels(size(tree, 2, c_int64_t) + 1), source=0_c_int32_t, stat=stat)
    status = allocation(stat)
    if (status /= botrys_ok) return
    status = c_cut(tree, size(labels, kind=c_int64_t), int(k, c_int64_t), labels)
    labels = labels + 1
  end function

  ! The upper triangle by rows, which is the lower one by columns.
  integer function botrys_distances(context, data, condensed, metric) result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    real(c_double), allocatable, intent(out) :: condensed(:)
    character(*), intent(in), optional :: metric
    integer :: stat
    allocate (condensed(data%rows*(data%rows - 1)/2), stat=stat)
    status = allocation(stat)
    if (status == botrys_ok) status = c_distances(context%handle, data, c_text(metric), condensed)
  end function

  integer function botrys_silhouette(context, data, labels, widths, average, metric) result(status)
    type(botrys_context), intent(in) :: context
    type(botrys_data), intent(in) :: data
    integer(c_int32_t), intent(in) :: labels(:)
    real(c_double), allocatable, intent(out) :: widths(:)
    real(c_double), intent(out) :: average
    character(*), intent(in), optional :: metric
    integer :: stat
    status = require(size(labels, kind=c_int64_t) == data%rows, botrys_usage_error, "there must be one label for each row")
    if (status /= botrys_ok) return
    allocate (widths(data%rows), stat=stat)
    status = allocation(stat)
    if (status == botrys_ok) status = c_silhouette(context%handle, data, c_text(metric), labels - 1, widths, average)
  end function

end module
