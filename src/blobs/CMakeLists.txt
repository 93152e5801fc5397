muster_library(muster_blobs LINK muster_store muster_http remote_messages OpenSSL::Crypto
  ${ZSTD_ARCHIVE})
