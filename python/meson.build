# The system's Python, not the first on PATH: only it sees the distribution's packages.
python = import('python').find_installation('/usr/bin/python3', pure: false)
fs = import('fs')

subdir('tracecruncher')
