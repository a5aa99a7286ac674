// A function that calls itself.
func.func @main() {
  call @main() : () -> ()
  return
}
