/* An engine's main thread: carries out the daemon's orders until the daemon hangs up. */
#pragma once

/* Returns the exit status. */
int engine_serve(void);
