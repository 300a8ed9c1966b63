/* NVTX's payload extension, through NVIDIA's headers. It prints the depths that it gets. */
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>
#include <stdio.h>

#define MESSAGE NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE
#define LEN(array) (sizeof(array) / sizeof *(array))

static nvtxDomainHandle_t domain;

static uint64_t schema(const char *name, const nvtxPayloadSchemaEntry_t *entries, size_t count, uint64_t id) {
    nvtxPayloadSchemaAttr_t attributes = {.name = name, .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, .entries = entries,
                                          .numEntries = count, .schemaId = id};
    attributes.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                           NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                           NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID;
    return nvtxPayloadSchemaRegister(domain, &attributes);
}

int main(void) {
    domain = nvtxDomainCreateA("NCCL");

    /* As NCCL does, this range is pushed through the core and popped through the extension. */
    int ranks = 8;
    nvtxPayloadSchemaEntry_t count_entries[] = {{.type = NVTX_PAYLOAD_ENTRY_TYPE_INT, .name = "ranks"}};
    nvtxPayloadData_t count = {NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 5, sizeof ranks, &ranks};
    if (schema("counted", count_entries, 1, count.schemaId) != count.schemaId) return 1;
    nvtxEventAttributes_t init = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    init.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    init.message.registered = nvtxDomainRegisterStringA(domain, "ncclCommInitRankConfig");
    printf("%d ", nvtxDomainRangePushEx(domain, &init));
    printf("%d ", nvtxRangePopPayload(domain, &count, 1));

    /* The message is a pointer whose offset follows from the entries before it. */
    struct { char flag; short sizes[5]; const char *text; } pointing = {1, {0}, "pointed to"};
    nvtxPayloadSchemaEntry_t pointing_entries[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_CHAR},
        {.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE, .type = NVTX_PAYLOAD_ENTRY_TYPE_SHORT, .arrayOrUnionDetail = 5},
        {.flags = MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}};
    nvtxPayloadData_t both[] = {count, {schema(NULL, pointing_entries, LEN(pointing_entries), 0), sizeof pointing, &pointing}};

    struct embedding { double weight; char text[4], more[4]; } embedding = {0.5, {'f', 'u', 'l', 'l'}, "no"};
    nvtxPayloadSchemaEntry_t embedding_entries[] = {
        {.flags = MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8, .arrayOrUnionDetail = 4, .offset = offsetof(struct embedding, text)}};
    nvtxPayloadData_t embedded = {schema(NULL, embedding_entries, 1, 0), sizeof embedding, &embedding};

    nvtxStringHandle_t handle = nvtxDomainRegisterStringA(domain, "registered");
    nvtxPayloadSchemaEntry_t handle_entries[] = {{.flags = MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE}};
    nvtxPayloadData_t registered = {schema(NULL, handle_entries, 1, 0), sizeof handle, &handle};

    printf("%d ", nvtxRangePushPayload(domain, both, 2));
    printf("%d ", nvtxRangePushPayload(domain, &count, 1));
    nvtxMarkPayload(domain, &embedded, 1);
    printf("%d ", nvtxDomainRangePop(domain));
    printf("%d ", nvtxRangePopPayload(domain, NULL, 0));
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &registered, 1), NULL, 0);

    nvtxEventAttributes_t with_payload = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    with_payload.payloadType = NVTX_PAYLOAD_TYPE_EXT;
    with_payload.reserved0 = LEN(both);
    with_payload.payload.ullValue = (uintptr_t)both;
    nvtxDomainRangePushEx(domain, &with_payload);
    nvtxDomainRangePop(domain);
    printf("%d\n", nvtxDomainIsEnabled(domain));
    return 0;
}
