/* Makes the config that a control request asks for, from the one in force. */
#pragma once

#include "daemon/config/config.h"

/* Each takes the parameters of the control method of its name, and opens no file. */
int config_set(const struct config *config, const json_t *params, struct config **edited,
               struct error *error);
int config_add(const struct config *config, const json_t *params, struct config **edited,
               struct error *error);
int config_remove(const struct config *config, const json_t *params, struct config **edited,
                  struct error *error);
