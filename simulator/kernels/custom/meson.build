# DLPack is one header, and a kernel's own header needs only that.
cc.has_header('dlpack/dlpack.h', required: true)
install_headers('tpurr_kernel.h')
kernel_sources += files(
  'call.c',
  'dlpack.c',
  'imports.c',
  'library.c',
  'tvm.c',
)
kernel_dependencies += dependency('dl')
