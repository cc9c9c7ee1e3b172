foreach example : ['producer', 'consumer', 'digitiser', 'poll_loop']
  executable(example, example + '.c', dependencies: [libsigpipe_dep, m_dep])
  install_data(example + '.c', install_dir: doc_dir / 'examples')
endforeach
