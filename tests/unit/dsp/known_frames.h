/* Answers of the frame stage worked out on paper, which any back end and the reference must give.
 */
#pragma once

#include <check.h>

TCase *known_frame_answers(void);
