// Loads a trace into Perfetto's own trace processor, and prints the one text that an SQL query gives.
//
//     node query_perfetto.js WEB_DIST TRACE QUERY
//
// WEB_DIST is a build of Perfetto's web interface. Its trace processor is WebAssembly that expects to be a web worker, and
// speaks the protobuf messages of Perfetto's trace_processor.proto.

const fs = require("fs");
const path = require("path");
const vm = require("vm");

// The numbers of the methods, and of the fields that this script uses.
const METHOD = { append: 1, finalize: 2, query: 3 };
const STREAM = { message: 1 };
const RPC = { request: 2, fatalError: 5, traceData: 101, queryArguments: 103, appendResult: 201, queryResult: 203 };
const QUERY_ARGUMENTS = { sql: 1 };
const RESULT = { error: 2, batch: 3 };
const BATCH = { texts: 5 };
// Protobuf's wire types.
const VARINT = 0;
const BYTES = 2;

function varint(value) {
  const bytes = [];
  for (; value >= 128; value >>>= 7) {
    bytes.push((value & 127) | 128);
  }
  return Buffer.from([...bytes, value]);
}

function bytesField(number, bytes) {
  return Buffer.concat([varint((number << 3) | BYTES), varint(bytes.length), bytes]);
}

function request(method, ...fields) {
  const rpc = Buffer.concat([varint((RPC.request << 3) | VARINT), varint(method), ...fields]);
  return bytesField(STREAM.message, rpc);
}

// The contents of every field that these numbers lead to, through nested messages.
function select(message, number, ...innerNumbers) {
  let at = 0;
  function takeVarint() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message[at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) {
        return value;
      }
    }
  }
  const found = [];
  while (at < message.length) {
    const tag = takeVarint();
    const value = takeVarint();
    if ((tag & 7) === BYTES) {
      if (tag >> 3 === number) {
        found.push(message.subarray(at, at + value));
      }
      at += value;
    }
  }
  return innerNumbers.length ? found.flatMap((inner) => select(inner, ...innerNumbers)) : found;
}

// Starts the trace processor, and returns a function that gives it a request and returns its answers.
async function startWorker(webDist) {
  const version = fs.readdirSync(webDist).find((name) => /^v\d/.test(name));
  const folder = path.join(webDist, version);
  class LocalRequest {
    open(_method, url) {
      this.response = fs.readFileSync(path.join(folder, path.basename(url)));
    }
    send() {}
  }
  const worker = { WorkerGlobalScope: class {}, XMLHttpRequest: LocalRequest, location: { href: "file:///" } };
  Object.assign(worker, { self: worker, console, performance, crypto: require("crypto").webcrypto, URL, TextDecoder, Uint8Array });
  vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);
  // The worker finishes its start in a promise.
  await new Promise(setImmediate);

  const replies = [];
  const port = { postMessage: (reply) => replies.push(reply) };
  worker.onmessage({ data: port });
  return (data) => {
    port.onmessage({ data });
    const stream = Buffer.concat(replies.splice(0));
    for (const error of [[RPC.fatalError], [RPC.appendResult, RESULT.error], [RPC.queryResult, RESULT.error]]) {
      const text = select(stream, STREAM.message, ...error).join("");
      if (text) {
        throw new Error(text);
      }
    }
    return stream;
  };
}

async function main(webDist, trace, sql) {
  const ask = await startWorker(webDist);
  ask(request(METHOD.append, bytesField(RPC.traceData, fs.readFileSync(trace))));
  ask(request(METHOD.finalize));
  const answers = ask(request(METHOD.query, bytesField(RPC.queryArguments, bytesField(QUERY_ARGUMENTS.sql, Buffer.from(sql)))));
  const texts = select(answers, STREAM.message, RPC.queryResult, RESULT.batch, BATCH.texts);
  // Each text ends in a zero.
  console.log(Buffer.concat(texts).toString().replaceAll("\0", ""));
}

main(...process.argv.slice(2));
