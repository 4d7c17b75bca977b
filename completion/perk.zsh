#compdef perk
# Completion for perk, which works out the answers itself: see src/cli/command.h.

local -a answer offers
answer=("${(@f)$(${(Q)~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

case $answer[1] in
words)
    compset -P '*[=,]'
    offers=("${(@)answer[2,-1]#${(Q)IPREFIX}}")
    offers=("${(@)offers//:/\\:}")
    offers=("${(@)${(@)offers%$'\t'}/$'\t'/:}")
    _describe perk offers
    ;;
program*)
    shift $((CURRENT - ${answer[1]#program })) words
    CURRENT=${answer[1]#program }
    _normal
    ;;
files | folders)
    compset -P 1 '--*='
    if [[ $answer[1] == files ]]; then _files; else _files -/; fi
    ;;
*) return 1 ;;
esac
