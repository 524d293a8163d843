install_data('sonde.bash',
  rename: 'sonde',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('_sonde', install_dir: get_option('datadir') / 'zsh/site-functions')
