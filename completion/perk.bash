# shellcheck shell=bash
# Completion for perk, which works out the answers itself: see src/cli/command.h.

_perk() {
    local rest=${COMP_LINE:0:COMP_POINT} words=() answer piece i

    # Bash also splits words at = and :, so join the pieces that have no space between them.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        piece=${COMP_WORDS[i]}
        if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then
            words+=("")
            rest=${rest#"${rest%%[![:space:]]*}"}
        fi
        words[-1]+=${rest:0:${#piece}}
        rest=${rest:${#piece}}
    done
    words[-1]=${words[-1]//[\'\"\\]/}

    mapfile -t answer < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)
    case ${answer[0]-} in
    words)
        # Bash replaces only $2, the last piece as it was typed.
        for piece in "${answer[@]:1}"; do
            piece=${piece%%$'\t'*}
            COMPREPLY+=("$2${piece#"${words[-1]}"}")
        done
        ;;
    "program 1")
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    files | program*) compopt -o default ;;
    folders) compopt -o dirnames ;;
    esac
}

complete -F _perk perk
