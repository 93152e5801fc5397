muster_library(muster_simulate LINK muster_core ${CSV_LIBRARY})
