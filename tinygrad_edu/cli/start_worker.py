"""The script that `--workers` gives to `mpiexec`. It replaces itself with the real worker.

`mpiexec.gforker` refuses more than about 190 environment variables, and it reads an argument ":"
as the start of another program. So the worker's command and environment come in an open file.
"""

import json
import os
import sys

if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    # All workers share the file's position, which `pread` does not move.
    command, environment = json.loads(os.pread(descriptor, os.fstat(descriptor).st_size, 0))
    os.close(descriptor)
    os.execve(command[0], command, environment | dict(os.environ))
