foreach name : ['message', 'ring', 'shm']
  test('ipc-' + name,
    executable('test_' + name, 'test_' + name + '.c',
      dependencies: [unit_dep, ipc_dep, threads_dep]),
    suite: 'ipc')
endforeach
