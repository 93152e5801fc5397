#pragma once

#include <postgresql/libpq-fe.h>

#include "base/result.h"

namespace muster::store::postgres {

// clang-format off
#define MUSTER_LIBPQ_FUNCTIONS(F)                                                              \
  F(PQclear) F(PQcmdTuples) F(PQconnectdbParams) F(PQconninfoFree) F(PQconninfoParse)          \
  F(PQconsumeInput) F(PQenterPipelineMode) F(PQerrorMessage) F(PQfinish) F(PQflush)            \
  F(PQgetResult) F(PQgetisnull) F(PQgetlength) F(PQgetvalue) F(PQisBusy) F(PQntuples)          \
  F(PQpipelineSync) F(PQresultErrorField) F(PQresultStatus) F(PQsendPrepare)                   \
  F(PQsendQueryPrepared) F(PQsetNoticeProcessor) F(PQsetnonblocking) F(PQsocket) F(PQstatus)
// clang-format on

// libpq, which is loaded only when it is needed: with the twenty libraries that it brings, it would
// double the time that every command takes to start.
struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define MUSTER_DECLARE(name) decltype(&::name) name = nullptr;
  MUSTER_LIBPQ_FUNCTIONS(MUSTER_DECLARE)
#undef MUSTER_DECLARE
};

// The same each time.
const Result<Library>& LoadLibrary();

}  // namespace muster::store::postgres
