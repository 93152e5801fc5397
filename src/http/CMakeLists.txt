muster_library(muster_http LINK muster_base Boost::headers OpenSSL::SSL Threads::Threads)
