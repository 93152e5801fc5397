// The least that a gRPC program can do, linked in the usual way: one call, with an empty request.
#include <cstdlib>

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

int main(int argc, char** argv) {
  const char* authorization = std::getenv("BENCH_AUTHORIZATION");
  if (argc != 2 || authorization == nullptr) return 2;
  grpc::GenericStub stub(grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  context.AddMetadata("authorization", authorization);
  grpc::CompletionQueue queue;
  const grpc::Slice nothing;
  const auto call = stub.PrepareUnaryCall(&context, "/muster.v1.Tokens/GetCaller",
                                          grpc::ByteBuffer(&nothing, 1), &queue);
  call->StartCall();
  grpc::ByteBuffer answer;
  grpc::Status status;
  call->Finish(&answer, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  std::_Exit(status.ok() ? 0 : 1);
}
