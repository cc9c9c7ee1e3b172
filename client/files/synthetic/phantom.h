/* The synthetic scene: a slice through layered tissue, after a retina with its pit and vessels. */
#pragma once

/*
 * The amplitude that the scene reflects, at most about 1. `across` and `depth` run from 0 to 1, and
 * the right edge joins the left.
 */
double phantom_amplitude(double across, double depth);
