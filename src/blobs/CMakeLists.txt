muster_library(muster_blobs LINK muster_store remote_messages OpenSSL::Crypto ${ZSTD_ARCHIVE})
