// Each way in which a constant is stored.
func.func @main() {
  %0 = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %1 = stablehlo.constant dense<[false, true, false, false, false, false, false, false, true]> : tensor<9xi1>
  %2 = stablehlo.constant dense<true> : tensor<20xi1>
  %3 = stablehlo.constant dense<[-1, 7]> : tensor<2xi4>
  %4 = stablehlo.constant dense<1.5> : tensor<1000x1000xf32>
  %5 = stablehlo.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f64>>
  %6 = stablehlo.constant dense<> : tensor<0x3xf16>
  return
}
