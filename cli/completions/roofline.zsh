#compdef roofline
# Completes roofline in zsh, by asking the program; see cli/completion.hpp.

local -a lines offers
local line result=1
lines=("${(@f)$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
for line in "${(@)lines[2,-1]}"; do
  offers+=("${${line/$'\t'/:}%:}")
done
_describe roofline offers && result=0
compset -P '--*='
case $lines[1] in
  files) _files && result=0 ;;
  folders) _files -/ && result=0 ;;
  programs) _command_names -e && result=0 ;;
esac
return result
