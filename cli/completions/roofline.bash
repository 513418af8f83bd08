# shellcheck shell=bash
# Completes roofline in bash, by asking the program; see cli/completion.hpp.

_roofline() {
  local word words=() lines current=$2
  # Bash makes three words of --option=value.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == = ]] || words+=("$word")
  done
  [[ ${COMP_WORDS[COMP_CWORD]} != = ]] || current=
  mapfile -t lines < <("${1/#\~\//$HOME/}" __complete "${words[@]}" "$current" 2>/dev/null)
  COMPREPLY=()
  for word in "${lines[@]:1}"; do
    COMPREPLY+=("${word%%$'\t'*}")
  done
  case ${lines[0]:-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -- "$current")
      ;;
  esac
}

complete -F _roofline roofline
