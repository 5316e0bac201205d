# shellcheck shell=bash
# Completion for gopfs. Commands, options and their values come from the program's own help.

_gopfs() {
    local program=${1/#\~/$HOME} word=$2 before=$3 command=${COMP_WORDS[1]} choices=
    if [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        choices="--help --version $("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\) .*/\1/p')"
    else
        local flags
        flags=$("$program" help "$command" 2>/dev/null | sed -nE 's/^(  -., | {6})(--[^ ]+ [^ ]*).*/\2/p')
        if [[ $word == -* ]]; then
            choices=$(cut -d ' ' -f 1 <<<"$flags")
        else
            choices=$(grep -F -- "$before " <<<"$flags" | sed -n 's/^--[^ ]* \(.*|\)/\1/p' | tr '|' ' ')
            [[ $before == --?* ]] || choices=
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _gopfs gopfs
