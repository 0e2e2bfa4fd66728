// The compiler's model of time, in one include: closed forms, and predictions from its clock.
#pragma once

#include "scheduler/cost/costs.h"
#include "scheduler/cost/predict.h"
