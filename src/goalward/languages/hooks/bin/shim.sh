# Each folder beside this file holds one shim, so that only programs which are installed get one.
# A shim puts back the hooks that `PYTHONPATH=src pytest` or `NODE_OPTIONS=... jest` took out, and runs the real program.
goalward_program=${0##*/}

# It leaves PATH first, because version managers such as pyenv search PATH again and would come back here.
PATH=:$PATH:
while case $PATH in *":${0%/*}:"*) ;; *) false ;; esac; do
  PATH=${PATH%%":${0%/*}:"*}:${PATH#*":${0%/*}:"}
done
PATH=${PATH#:}
PATH=${PATH%:}

if [ -n "${GOALWARD_TESTS:-}" ]; then
  case $goalward_program in
    go | cargo)
      case " $* " in *" test "* | " t "*)
        exec "$GOALWARD_PYTHON" -I -S "$GOALWARD_HOOKS/python/goalward_hooks" "$goalward_program" "$@" ;;
      esac ;;
    ctest) exec "$GOALWARD_PYTHON" -I -S "$GOALWARD_HOOKS/python/goalward_hooks" ctest "$@" ;;
    mvn) exec "$GOALWARD_PYTHON" -I -S "$GOALWARD_HOOKS/python/goalward_hooks" maven mvn "$@" ;;
    bun)
      [ "${1:-}" != test ] || exec "$GOALWARD_PYTHON" -I -S "$GOALWARD_HOOKS/python/goalward_hooks" bun "$@"
      # A script may run `bun test`, so the shim goes back on PATH, unless a version manager has sent this call back.
      if [ "${GOALWARD_BUN_CALL:-}" != "$PWD $*" ] && goalward_program=$(command -v bun); then
        export GOALWARD_BUN_CALL="$PWD $*" PATH="${0%/*}:$PATH"
      fi ;;
    node)
      export GOALWARD_NODE_SHIM="${0%/*}"
      case ${NODE_OPTIONS:-} in *"$GOALWARD_PRELOAD"*) ;; *)
        export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }$GOALWARD_PRELOAD" ;;
      esac ;;
    *)
      case :${PYTHONPATH:-}: in *":$GOALWARD_HOOKS/python:"*) ;; *)
        export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$GOALWARD_PYTHONPATH" ;;
      esac ;;
  esac
fi
exec "$goalward_program" "$@"
