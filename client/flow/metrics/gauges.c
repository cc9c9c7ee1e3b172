/* The metrics of the streams that --levels names. */
#include "client/flow/metrics/gauges.h"

#include "client/flow/metrics/exposition.h"

/* One metric of one stream, at one moment. */
struct scrape {
    FILE *file;
    const char *name;
    const struct follower *follower;
    const struct readings *readings; /* NULL where it has no values */
    bool is_fresh;
    uint64_t now_ns;
};

static void print_plain(const struct scrape *scrape, double value)
{
    metric_real(scrape->file, scrape->name, LABELS("stream", scrape->follower->stream), value);
}

static void print_fresh(const struct scrape *scrape)
{
    print_plain(scrape, scrape->is_fresh);
}

static void print_age(const struct scrape *scrape)
{
    uint64_t last_ns = scrape->follower->cadence.last_ns;

    if (last_ns)
        print_plain(scrape, (double)(scrape->now_ns - last_ns) / NS_PER_S);
}

static void print_missed(const struct scrape *scrape)
{
    print_plain(scrape, (double)scrape->follower->missed);
}

static void print_bands(const struct scrape *scrape, bool as_peaks)
{
    const struct readings *readings = scrape->readings;
    const struct level *level = readings->levels;

    for (uint32_t channel = 0; channel < readings->values.geometry.channels; channel++) {
        char number[12];

        snprintf(number, sizeof number, "%u", readings_channel(readings, channel));
        for (uint32_t i = 0; i < readings->band_count; i++, level++) {
            const struct band *band = &readings->bands[i];
            float value = as_peaks ? readings_peak(readings, level, scrape->now_ns) : level->newest;

            if (!band->is_repeat && !(as_peaks && isnan(value)))
                metric_real(scrape->file, scrape->name,
                            LABELS("stream", scrape->follower->stream, "channel", number, "center",
                                   band->center, "low", band->low, "high", band->high, "unit",
                                   readings_unit(readings), "quantity",
                                   readings_quantity(readings)),
                            value);
        }
    }
}

static void print_band_levels(const struct scrape *scrape)
{
    if (scrape->is_fresh)
        print_bands(scrape, false);
}

static void print_band_peaks(const struct scrape *scrape)
{
    if (scrape->readings)
        print_bands(scrape, true);
}

static void print_detected(const struct scrape *scrape)
{
    if (scrape->is_fresh && scrape->readings->values.is_list)
        print_plain(scrape, (double)scrape->readings->detected);
}

static bool find(const struct scrape *scrape, struct finding *finding)
{
    return scrape->readings && scrape->readings->values.is_list &&
           readings_finding(scrape->readings, scrape->now_ns, finding);
}

/* A stream that has stopped does not vouch for a 0. */
static void print_detected_peak(const struct scrape *scrape)
{
    struct finding finding;

    if (find(scrape, &finding) && (finding.most || scrape->is_fresh))
        print_plain(scrape, (double)finding.most);
}

static void print_strongest(const struct scrape *scrape, bool as_position)
{
    struct finding finding;
    char channel[12];

    if (!find(scrape, &finding) || !finding.most)
        return;
    snprintf(channel, sizeof channel, "%u", finding.channel);
    metric_real(scrape->file, scrape->name,
                LABELS("stream", scrape->follower->stream, "channel", channel,
                       as_position ? "unit" : "quantity",
                       (as_position ? readings_unit : readings_quantity)(scrape->readings)),
                as_position ? finding.position : finding.level);
}

static void print_strongest_level(const struct scrape *scrape)
{
    print_strongest(scrape, false);
}

static void print_strongest_position(const struct scrape *scrape)
{
    print_strongest(scrape, true);
}

static const struct {
    const char *name;
    const char *type;
    const char *help;
    void (*print)(const struct scrape *scrape);
} gauges[] = {
    {"levels_fresh", "gauge", "Whether the stream's frames are arriving.", print_fresh},
    {"levels_age_seconds", "gauge", "Time since its last frame arrived.", print_age},
    {"levels_missed_frames_total", "counter", "Producers' frames that its levels leave out.",
     print_missed},
    {"band_level", "gauge", "A band's newest value.", print_band_levels},
    {"band_peak", "gauge", "A band's greatest value in the last minute.", print_band_peaks},
    {"detected", "gauge", "Detections in the newest list.", print_detected},
    {"detected_peak", "gauge", "The most detections in one list of the last minute.",
     print_detected_peak},
    {"strongest_level", "gauge", "The level of the last minute's strongest detection.",
     print_strongest_level},
    {"strongest_position", "gauge", "Where that detection lies, such as its frequency.",
     print_strongest_position},
};

void gauges_print(FILE *file, struct follower *followers, size_t count, bool is_up)
{
    for (size_t i = 0; i < count; i++)
        pthread_mutex_lock(&followers[i].lock);
    uint64_t now_ns = clock_now_ns();

    for (size_t metric = 0; count && metric < COUNT_OF(gauges); metric++) {
        metric_head(file, gauges[metric].name, gauges[metric].type, gauges[metric].help);
        for (const struct follower *each = followers; each < followers + count; each++)
            gauges[metric].print(&(struct scrape){file, gauges[metric].name, each,
                                                  is_up ? each->readings : NULL,
                                                  is_up && now_ns < each->expires_ns, now_ns});
    }
    for (size_t i = 0; i < count; i++)
        pthread_mutex_unlock(&followers[i].lock);
}
