// A shape that is only known at run time.
func.func @main(%x: tensor<4xf32>, %n: tensor<2xi32>) {
  %0 = stablehlo.dynamic_reshape %x, %n : (tensor<4xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return
}
