/* libotf2 with the same clock. Its buffer is its default one, which it flushes when that is full. */
#include <otf2/otf2.h>

#include "timed.h"

static OTF2_EvtWriter *writer;

static inline void pair(void) {
    if (OTF2_EvtWriter_Enter(writer, NULL, ticks(), 0) || OTF2_EvtWriter_Leave(writer, NULL, ticks(), 0)) exit(1);
}

static OTF2_FlushType always(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last) {
    (void)data, (void)type, (void)location, (void)caller, (void)last;
    return OTF2_FLUSH;
}

int main(int argc, char **argv) {
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = always};
    OTF2_Archive *archive =
        OTF2_Archive_Open("otf2", "trace", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                          OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (!archive || OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL) ||
        OTF2_Archive_SetSerialCollectiveCallbacks(archive) || OTF2_Archive_OpenEvtFiles(archive))
        return 1;
    writer = OTF2_Archive_GetEvtWriter(archive, 0);
    time_pairs(argc, argv);
    uint64_t events;
    if (OTF2_EvtWriter_GetNumberOfEvents(writer, &events)) return 1;
    printf("%llu\n", (unsigned long long)events);
    return OTF2_Archive_CloseEvtWriter(archive, writer) || OTF2_Archive_CloseEvtFiles(archive) ||
           OTF2_Archive_Close(archive);
}
