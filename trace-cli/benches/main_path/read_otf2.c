/* libotf2 reads the archive argv[1] by its fastest way, a location at a time, and counts enters and leaves. */
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t locations[1024], count, calls;

static OTF2_CallbackCode location(void *data, OTF2_LocationRef id, OTF2_StringRef name, OTF2_LocationType type,
                                  uint64_t events, OTF2_LocationGroupRef group) {
    (void)data, (void)name, (void)type, (void)events, (void)group;
    if (count == sizeof locations / sizeof *locations) exit(1);
    locations[count++] = id;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode call(OTF2_LocationRef id, OTF2_TimeStamp time, uint64_t position, void *data,
                              OTF2_AttributeList *attributes, OTF2_RegionRef region) {
    (void)id, (void)time, (void)position, (void)data, (void)attributes, (void)region;
    calls++;
    return OTF2_CALLBACK_SUCCESS;
}

int main(int argc, char **argv) {
    uint64_t read;
    OTF2_Reader *reader = argc == 2 ? OTF2_Reader_Open(argv[1]) : NULL;
    if (!reader || OTF2_Reader_SetSerialCollectiveCallbacks(reader)) return 1;
    OTF2_GlobalDefReader *definitions = OTF2_Reader_GetGlobalDefReader(reader);
    OTF2_GlobalDefReaderCallbacks *on_definition = OTF2_GlobalDefReaderCallbacks_New();
    OTF2_GlobalDefReaderCallbacks_SetLocationCallback(on_definition, location);
    OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, on_definition, NULL);
    if (OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &read)) return 1;
    for (uint64_t index = 0; index < count; index++) OTF2_Reader_SelectLocation(reader, locations[index]);
    if (OTF2_Reader_OpenDefFiles(reader) || OTF2_Reader_OpenEvtFiles(reader)) return 1;

    OTF2_EvtReaderCallbacks *on_event = OTF2_EvtReaderCallbacks_New();
    OTF2_EvtReaderCallbacks_SetEnterCallback(on_event, call);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(on_event, call);
    for (uint64_t index = 0; index < count; index++) {
        OTF2_EvtReader *events = OTF2_Reader_GetEvtReader(reader, locations[index]);
        OTF2_DefReader *own = OTF2_Reader_GetDefReader(reader, locations[index]);
        if (OTF2_Reader_ReadAllLocalDefinitions(reader, own, &read) || OTF2_Reader_CloseDefReader(reader, own) ||
            OTF2_Reader_RegisterEvtCallbacks(reader, events, on_event, NULL) ||
            OTF2_Reader_ReadAllLocalEvents(reader, events, &read) || OTF2_Reader_CloseEvtReader(reader, events))
            return 1;
    }
    printf("%llu\n", (unsigned long long)calls);
    return 0;
}
