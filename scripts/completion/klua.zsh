#compdef klua kubectl-lua

_klua_contexts() {
  local kubeconfig=${(Q)opt_args[--kubeconfig]}
  local -a names
  names=(${(f)"$($program ${kubeconfig:+--kubeconfig=${kubeconfig/#\~/$HOME}} \
    -e 'print(table.concat(klua.contexts(), "\n"))' 2>/dev/null)"})
  compadd "$@" -a names
}

local curcontext=$curcontext state state_descr line program=${${(Q)words[1]}/#\~/$HOME}
local -A opt_args
local crds='*--crds=[a file or folder of CRDs]:path:_files'
local -a namespace=('(-n --namespace)'{-n+,--namespace=}'[instead of the namespace of the context]:namespace: ')
# These also count after the script's name.
local -a late=(
  '--kubeconfig=[the one kubeconfig to read]:file:_files'
  '--context=[instead of the current context]:context:_klua_contexts'
  '--local[start a private cluster, and remove it at the end]'
  '--plan[store nothing, and show what would change]'
  '--plan-full[plan, with all of each new or deleted object]'
  '--plan-file=[plan, and write it as JSON]:file:_files'
  '--ask[show each write, and ask before making it]'
  '--journal=[record the writes, for klua undo]:file:_files'
  '--undo-on-error[take the writes back if the script fails]'
  '--dry-run[the server checks each write and stores nothing]'
  '--read-only[refuse every write]'
)

_arguments -C -S $late $namespace \
  '--as=[impersonate a user]:user: ' \
  '--request-timeout=[for each request]:time, such as 10s: ' \
  '--sandbox[no files, processes, environment or credentials]' \
  '--max-memory=[end the script at this much memory]:size, such as 64M: ' \
  '--max-time=[end the script after this long]:time, such as 2s: ' \
  '-e[run this code]:Lua code: ' \
  '-p[print the value of an expression]:Lua expression: ' \
  '(-o --output)'{-o+,--output=}'[the format of -p]:format:(table wide yaml json jsonl name csv)' \
  '(-A --all-namespaces)'{-A,--all-namespaces}'[the lists of -p cover all namespaces]' \
  '-i[start the prompt after the script]' \
  '-v[log each request to stderr]' \
  '--log-format=[of the log, warnings and errors]:format:(text json)' \
  '(- *)--version[print the version]' \
  '(- *)'{-h,--help}'[print the usage]' \
  '(-)1: :->first' \
  '(-)*:: :->rest' && return

case $state:$words[1] in
  first:*)
    _alternative \
      'commands:command:(diff apply delete bundles export undo validate schemas types local)' \
      'files:script:_files'
    ;;
  rest:local) _arguments '1:action:(install up status down)' ;;
  rest:validate)
    _arguments $crds '--schemas=[what klua schemas saved]:folder:_files -/' \
      '--strict[also fail if anything was not checked]' \
      '(-o --output)'{-o,--output=}'[the format]:format:(text json sarif)' '*:manifest:_files'
    ;;
  rest:schemas) _arguments '-o[where to write]:folder:_files -/' ;;
  rest:diff | rest:apply | rest:delete)
    _arguments $late $namespace '*-f[a file or folder of manifests]:manifest:_files' \
      '--name=[record the members under this name]:name: ' \
      '--prune[also delete the recorded members that the files no longer have]' \
      '--allow-empty[go on although the files are empty]' \
      '--cascade[delete a Namespace or a CRD although it holds other objects]' \
      '--force[take over fields that another manager owns]' \
      '*--adopt=[take over all fields of this manager]:manager: ' \
      '--into=[move every object there]:namespace: ' \
      '--create-namespace[create the namespaces that are missing]' \
      '--no-wait[wait neither for health nor for finalizers]' \
      '--patience=[for a pod that keeps failing]:time, such as 2m: ' \
      '--timeout=[for the whole run]:time, such as 10m: ' \
      '*--values=[for helm]:file:_files' '*--set=[for helm]:KEY=VALUE: ' '*:manifest:_files'
    ;;
  rest:bundles)
    _arguments $namespace {-A,--all-namespaces}'[of every namespace]' \
      {-o,--output=}'[the format]:format:(table yaml json)'
    ;;
  rest:export)
    _arguments $namespace '-o[where to write]:folder:_files -/' \
      {-l,--selector=}'[only the objects with these labels]:selector: ' '*:kind: '
    ;;
  rest:undo) _arguments $late '--force[also restore what others have written since]' '1:journal:_files' ;;
  rest:types) _arguments $crds '-o[where to write]:folder:_files -/' ;;
  rest:*) _arguments $late '*:argument:_files' ;;
esac
