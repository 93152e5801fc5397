muster_library(muster_blobs LINK muster_base OpenSSL::Crypto)
