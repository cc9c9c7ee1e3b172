foreach example : ['producer', 'consumer']
  executable(example, example + '.c', dependencies: [libsigpipe_dep, m_dep])
endforeach
