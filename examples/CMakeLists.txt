muster_program(example-handlers SOURCES handlers.cc LINK muster_client)
