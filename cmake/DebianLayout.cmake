# CPack runs this on the staged files, to follow Debian's customs.
set(root ${CPACK_TEMPORARY_DIRECTORY}/usr)

file(RENAME ${root}/share/zsh/site-functions ${root}/share/zsh/vendor-completions)
execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND find ${root} -path ${root}/share/man/* -type f -exec gzip -9n {} +)
execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND find ${root} -name libperk.a -exec ${CPACK_OBJCOPY_EXECUTABLE} --strip-debug {} \;)
