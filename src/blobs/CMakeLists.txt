muster_library(muster_blobs LINK muster_base remote_messages OpenSSL::Crypto)
