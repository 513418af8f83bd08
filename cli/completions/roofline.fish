# Completes roofline in fish, by asking the program; see cli/completion.hpp.

function __roofline_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    set -l lines ($program __complete $words "$current" 2>/dev/null)
    set -l from_shell $lines[1]
    set -e lines[1]
    string join \n -- $lines
    switch "$from_shell"
        case files
            __fish_complete_path "$current"
        case folders
            __fish_complete_directories "$current"
        case programs
            complete -C "$current"
    end
end

complete -c roofline -f -a '(__roofline_complete)'
