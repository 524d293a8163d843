# It needs root, so pytest runs it.
executable('specialise', 'specialise.c', dependencies: [sonde_dep, dependency('cmocka')])
