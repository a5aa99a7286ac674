# Where the real clients are installed, for the other scripts to source.
TPURR_CACHE=${TPURR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tpurr}
export LEGACY_ENV=$TPURR_CACHE/legacy # JAX 0.2.27, which speaks gRPC.
export JAX_ENV=$TPURR_CACHE/jax       # JAX 0.10.2, which speaks PJRT, and the Python linters.
export NEWEST_ENV=$TPURR_CACHE/newest # The newest JAX.
export TVM_ENV=$TPURR_CACHE/tvm       # TVM's compiler.
export TPU_SKIP_MDS_QUERY=1
# The clients are installed without bytecode, so that only the modules in use are compiled.
unset PYTHONDONTWRITEBYTECODE
