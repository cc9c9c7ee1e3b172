/* Finds the answer to each HTTP request, and sends it. */
#pragma once

#include "client/tools/view/request.h"

/* Serves on threads of its own until MHD_stop_daemon(). NULL where it cannot. */
struct MHD_Daemon *routes_serve(struct viewer *viewer, int socket);
