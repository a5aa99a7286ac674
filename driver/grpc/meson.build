# gRPC is linked statically where it has archives. Its shared library has symbols that bind across
# every copy in a process, which crashes a host that loads another version. The libraries below it
# stay shared.
grpc = dependency('grpc')
if cc.find_library('grpc', static: true, required: false).found()
  grpc_archives = ['grpc', 'gpr', 'upb', 'address_sorting']
  grpc_link_args = ['-Wl,--start-group']
  foreach argument : run_command('pkg-config', '--libs', 'grpc', check: true).stdout().split()
    name = argument.substring(2)
    grpc_link_args += name in grpc_archives ? '-l:lib@0@.a'.format(name) : argument
  endforeach
  grpc = declare_dependency(
    dependencies: grpc.partial_dependency(compile_args: true),
    link_args: grpc_link_args + ['-lstdc++', '-Wl,--end-group'],
  )
endif

driver_grpc_dependencies = [driver, grpc, jansson, dependency('openssl')]
driver_grpc = declare_dependency(
  link_with: static_library(
    'driver_grpc',
    files(
      'client.c',
      'connections.c',
      'ledger.c',
      'outbox.c',
      'quota.c',
      'remote_stream.c',
      'roster.c',
      'salvage.c',
      'served_call.c',
      'served_stream.c',
      'server.c',
      'tls.c',
      'transport.c',
    ),
    dependencies: driver_grpc_dependencies,
    kwargs: internal,
  ),
  dependencies: driver_grpc_dependencies,
)
