// Ops that the reader writes out as others, or drops.
func.func @main(%x: tensor<4x4xf32>, %i: tensor<2xi32>, %p: tensor<i1>) -> tuple<tensor<2x2xf32>, tuple<tensor<4xf32>>> {
  %0 = "stablehlo.einsum"(%x, %x) {einsum_config = "ab,cb->ca"} : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = "stablehlo.torch_index_select"(%0, %i) {dim = 1 : i64, batch_dims = 0 : i64} : (tensor<4x4xf32>, tensor<2xi32>) -> tensor<4x2xf32>
  %one = stablehlo.constant dense<1> : tensor<2xi32>
  %zero = stablehlo.subtract %one, %one : tensor<2xi32>
  %two = stablehlo.add %one, %one : tensor<2xi32>
  %fill = stablehlo.constant dense<0.0> : tensor<f32>
  %2 = stablehlo.dynamic_pad %1, %fill, %one, %zero, %zero : (tensor<4x2xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<5x3xf32>
  %3 = stablehlo.real_dynamic_slice %2, %i, %i, %two : (tensor<5x3xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2x2xf32>
  %4 = "stablehlo.if"(%p) ({
    stablehlo.return %3 : tensor<2x2xf32>
  }, {
    %all = stablehlo.broadcast %fill, sizes = [2, 2] : (tensor<f32>) -> tensor<2x2xf32>
    stablehlo.return %all : tensor<2x2xf32>
  }) : (tensor<i1>) -> tensor<2x2xf32>
  %5 = stablehlo.reshape %4 : (tensor<2x2xf32>) -> tensor<4xf32>
  %inner = stablehlo.tuple %5 : tuple<tensor<4xf32>>
  %outer = stablehlo.tuple %inner, %4 : tuple<tuple<tensor<4xf32>>, tensor<2x2xf32>>
  %6 = stablehlo.get_tuple_element %outer[1] : (tuple<tuple<tensor<4xf32>>, tensor<2x2xf32>>) -> tensor<2x2xf32>
  %7 = stablehlo.tuple %6, %inner : tuple<tensor<2x2xf32>, tuple<tensor<4xf32>>>
  return %7 : tuple<tensor<2x2xf32>, tuple<tensor<4xf32>>>
}
