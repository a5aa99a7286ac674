kernel_test_libraries = []
kernel_test_paths = []
foreach name, recipe : {
  'plain': ['plain.c', []],
  'tvm_style': ['tvm_style.c', []],
  'tvm_needy': ['tvm_style.c', ['-DNEEDS_MORE']],
}
  kernel_test_libraries += shared_module(
    name,
    'libraries' / recipe[0],
    c_args: recipe[1],
    include_directories: root,
    build_by_default: false,
  )
  kernel_test_paths += '-D@0@_LIBRARY="@1@"'.format(
    name.to_upper(),
    kernel_test_libraries[-1].full_path(),
  )
endforeach

suites += {
  'simulator_kernels_custom': {
    'tests': declare_dependency(dependencies: simulator, compile_args: kernel_test_paths),
    'sources': files('call_test.c') + [
      # An empty header, through which the suite depends on its libraries.
      custom_target(
        output: 'libraries.h',
        command: ['touch', '@OUTPUT@'],
        depends: kernel_test_libraries,
      ),
    ],
  },
}
