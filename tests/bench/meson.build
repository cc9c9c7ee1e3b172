executable('python-peer', 'python_peer.c', dependencies: [libsigpipe_dep, base_dep])
