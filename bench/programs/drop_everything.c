/* A dlfilter that drops each sample as early as it can, which leaves the cost of delivery. */

int filter_event_early(void *data, const void *sample, void *context);

int filter_event_early(void *data, const void *sample, void *context)
{
    (void)data, (void)sample, (void)context;
    return 1;
}
