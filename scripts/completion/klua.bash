# shellcheck shell=bash
# bash completion for klua.

_klua_words() {
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$current")
}

_klua_paths() {
  compopt -o filenames 2>/dev/null
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$1" -- "$current")
}

# Not through compgen -W, which would run a command written in a context's name.
_klua_contexts() {
  local name quoted
  while IFS= read -r name; do
    printf -v quoted %q "$name"
    # bash replaces only what follows the last colon, and EKS names are full of them.
    [[ $quoted == "$current"* ]] && COMPREPLY+=("${quoted#"${current%"${current##*:}"}"}")
  done < <("${COMP_WORDS[0]/#\~/$HOME}" ${kubeconfig:+--kubeconfig "${kubeconfig/#\~/$HOME}"} \
    -e 'print(table.concat(klua.contexts(), "\n"))' 2>/dev/null)
}

_klua() {
  local valued=" --kubeconfig --context -n --namespace --as --request-timeout --max-memory
    --max-time -e -p --crds --schemas --output -o --plan-file --journal -f --name --into --adopt
    --timeout --patience --values --set -l --log-format "
  local late="--dry-run --read-only --local --context --kubeconfig --plan --plan-full --plan-file
    --ask --journal --undo-on-error"
  local flags="$late -n --namespace --as --request-timeout --sandbox --max-memory --max-time
    -e -p -o --output -A --all-namespaces -i -v --log-format --version --help"
  local words word current flag='' subject='' action='' kubeconfig=''

  # COMP_WORDS is also split at = and :, so the line is split again here.
  local line=${COMP_LINE:0:COMP_POINT}
  # shellcheck disable=SC2162 # a backslash keeps a name with a space together
  read -a words <<<"$line"
  [[ $line == *[^\\][[:space:]] ]] && words+=("")
  current=${words[-1]}
  for word in "${words[@]:1:${#words[@]}-2}"; do
    if [[ $flag ]]; then
      [[ $flag == --kubeconfig ]] && kubeconfig=$word
      flag=
    elif [[ $valued == *" $word"[[:space:]]* ]]; then
      flag=$word
    elif [[ $word == --kubeconfig=* ]]; then
      kubeconfig=${word#*=}
    elif [[ $word != -?* ]]; then
      action=${subject:+$word}
      subject=${subject:-$word}
    fi
  done
  if [[ $current == --*=* ]]; then
    flag=${current%%=*} current=${current#*=}
  fi

  COMPREPLY=()
  case $flag:$subject:$current in
    --context:*) _klua_contexts ;;
    --kubeconfig:* | --crds:* | --plan-file:* | --journal:* | -f:* | --values:*) _klua_paths -f ;;
    --output:validate:* | -o:validate:*) _klua_words "text json sarif" ;;
    --log-format:*) _klua_words "text json" ;;
    --output::* | -o::*) _klua_words "table wide yaml json jsonl name csv" ;;
    -o:* | --schemas:*) _klua_paths -d ;;
    -*) ;;
    ::-*) _klua_words "$flags" ;;
    ::*) _klua_words "diff apply delete bundles export undo validate schemas types local" && _klua_paths -f ;;
    :local:*) [[ $action ]] || _klua_words "install up status down" ;;
    :validate:-*) _klua_words "--schemas --crds --strict --output --help" ;;
    :schemas:*) _klua_words "-o --help" ;;
    :diff:-* | :apply:-* | :delete:-*)
      _klua_words "$late -n --namespace -f --name --prune --allow-empty --cascade --force --adopt
        --into --create-namespace --no-wait --timeout --patience --values --set --help"
      ;;
    :bundles:*) _klua_words "-n --namespace -A --all-namespaces --output --help" ;;
    :export:*) _klua_words "-n --namespace -o -l --selector --help" ;;
    :undo:-*) _klua_words "--force --plan --help" ;;
    :types:*) _klua_words "--crds -o --help" ;;
    :*:-*) _klua_words "$late" ;;
    *) _klua_paths -f ;;
  esac
  return 0
}

complete -F _klua klua kubectl-lua
