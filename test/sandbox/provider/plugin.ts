import * as grpc from "@grpc/grpc-js";

/** Serves a Pulumi plugin. The engine learns the port from the first line of output. */
export function servePlugin(service: grpc.ServiceDefinition, implementation: grpc.UntypedServiceImplementation): void {
  const server = new grpc.Server();
  server.addService(service, implementation);
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
    if (error) throw error;
    console.log(String(port));
  });
}

export function unary<Request, Reply>(
  handle: (request: Request) => Reply | Promise<Reply>,
): grpc.handleUnaryCall<Request, Reply> {
  return ({ request }, respond) => {
    Promise.resolve(request)
      .then(handle)
      .then(
        (reply) => respond(null, reply),
        (error: Error) => respond(error),
      );
  };
}
