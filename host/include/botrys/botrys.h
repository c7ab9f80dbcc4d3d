// The whole public API.
#pragma once

#include <botrys/aceclus.h>
#include <botrys/bench.h>
#include <botrys/communicator.h>
#include <botrys/compare.h>
#include <botrys/context.h>
#include <botrys/dataset.h>
#include <botrys/distance.h>
#include <botrys/error.h>
#include <botrys/generate.h>
#include <botrys/gmm.h>
#include <botrys/hclust.h>
#include <botrys/kmeans.h>
#include <botrys/matrix.h>
#include <botrys/model.h>
#include <botrys/output.h>
#include <botrys/pam.h>
#include <botrys/plot.h>
#include <botrys/project.h>
#include <botrys/rows.h>
#include <botrys/silhouette.h>
#include <botrys/soft.h>
#include <botrys/stability.h>
#include <botrys/standardize.h>
#include <botrys/table.h>
#include <botrys/view.h>
