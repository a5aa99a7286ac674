// The op with the most attributes, few of them at their defaults.
func.func @main(%x: tensor<2x5x4xf32>, %k: tensor<6x2x3xf32>) -> tensor<2x2x6xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[o, i, 0]->[b, 0, f], window = {stride = [4], pad = [[1, 6]], lhs_dilate = [2], rhs_dilate = [5], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<2x5x4xf32>, tensor<6x2x3xf32>) -> tensor<2x2x6xf32>
  return %0 : tensor<2x2x6xf32>
}
