// A member of a mesh, written from docs/reference/protocol.md alone: node peer.js TICKET
//
// It prints one JSON event a line, and gossips each line of its input as a tip.

import { createInterface } from 'node:readline'
import { setTimeout } from 'node:timers/promises'
import { generateKeyPair, publicKeyFromRaw } from '@libp2p/crypto/keys'
import { peerIdFromPublicKey } from '@libp2p/peer-id'
import { decode, encode } from '@msgpack/msgpack'
import { multiaddr } from '@multiformats/multiaddr'
import { lpStream } from 'it-length-prefixed-stream'
import { createHost, startGossip } from './host.js'
import { fingerprint, hex, readTicket, same, signTip, verify } from './records.js'

const JOIN = '/echo-node/join/1'
const SYNC = '/echo-node/sync/1'
const FRAMES = { maxDataLength: 1_048_576 }
const HOLD_MS = 5000

const ticket = readTicket(process.argv[2])
const topic = `/echo-node/records/1/${hex(ticket.mesh)}`
const privateKey = await generateKeyPair('Ed25519')
const held = new Map()

const report = (event, fields) => console.log(JSON.stringify({ event, ...fields }))
const peerId = (key) => peerIdFromPublicKey(publicKeyFromRaw(key)).toString()

async function take (records, by) {
  for (const wire of records) {
    const record = await verify(wire, ticket.mesh)
    held.set(hex(record.id), record)
    const { kind, tip, author } = record.header
    if (kind === 'tip') report('tip', { by, id: hex(tip), author: peerId(author), text: record.body?.text })
  }
}

async function open (connection, protocol) {
  const frames = lpStream(await connection.newStream(protocol), FRAMES)
  return async (request) => {
    await frames.write(encode(request))
    const reply = decode((await frames.read()).subarray())
    if (reply.error) throw new Error(reply.error)
    return reply
  }
}

function inside (low, high) {
  return [...held.values()]
    .filter(({ key }) => Buffer.compare(low, key) <= 0 && Buffer.compare(key, high) < 0)
    .sort((one, other) => Buffer.compare(one.key, other.key))
}

function describe ([low, high, unseen]) {
  const keys = inside(low, high).map(({ key }) => key)
  if (keys.length <= (unseen ? 512 : 16)) return { keys }
  const middle = keys[keys.length >> 1]
  return { bounds: [middle], prints: [inside(low, middle), inside(middle, high)].map(fingerprint) }
}

const answers = {
  async hello ({ records }) {
    await take(records, 'hello')
    return {}
  },
  async poll (last) {
    const now = () => fingerprint([...held.values()])
    const wait = last.fingerprint && same(last.fingerprint, now()) ? HOLD_MS : 0
    await setTimeout(wait)
    return { fingerprint: now(), revision: 0, held: wait * 1000 }
  },
  ranges: ({ ranges }) => ({ ranges: ranges.map(describe) }),
  fetch: ({ ids }) => ({ records: ids.flatMap((id) => held.get(hex(id)) ?? []).map(({ wire }) => wire) }),
  cards: () => ({ cards: [] })
}

async function serve ({ stream }) {
  const frames = lpStream(stream, FRAMES)
  for (let frame; (frame = await frames.read().catch(() => null));) {
    const request = decode(frame.subarray())
    const known = Object.hasOwn(answers, request.type)
    await frames.write(encode(known ? await answers[request.type](request) : { error: 'unknown-request' }))
  }
  await stream.close()
}

async function pull (ask, low, high) {
  const { ranges: [found] } = await ask({ type: 'ranges', ranges: [[low, high, !inside(low, high).length]] })
  if (found.keys) {
    const ids = found.keys.map((key) => key.subarray(5)).filter((id) => !held.has(hex(id)))
    if (ids.length) await take((await ask({ type: 'fetch', ids })).records, 'sync')
    return
  }
  const edges = [low, ...found.bounds, high]
  for (const [n, print] of found.prints.entries()) {
    if (!same(print, fingerprint(inside(edges[n], edges[n + 1])))) await pull(ask, edges[n], edges[n + 1])
  }
}

const node = await createHost({ privateKey })
const { pubsub } = node.services
await node.handle([JOIN, SYNC], serve)
pubsub.addEventListener('message', ({ detail }) => take(decode(detail.data).records, 'gossip'))
pubsub.addEventListener('subscription-change', () => report('subscribed'))
pubsub.subscribe(topic)
node.addEventListener('connection:close', () => report('disconnected'))

const connection = await node.dial(multiaddr(`${ticket.addrs[0]}/p2p/${peerId(ticket.key)}`))
const { records } = await (await open(connection, JOIN))({ type: 'join', secret: ticket.secret, name: 'js' })
await take(records, 'join')
await (await open(connection, JOIN))({ type: 'hello', mesh: ticket.mesh, records })

const ask = await open(connection, SYNC)
await pull(ask, Buffer.alloc(0), Buffer.of(0xff))
const poll = await ask({ type: 'poll' })
report('synced', { agrees: same(poll.fingerprint, fingerprint([...held.values()])) })
startGossip(node, connection)

let newest
for await (const text of createInterface({ input: process.stdin })) {
  newest = await verify(await signTip(privateKey, ticket.mesh, newest, text), ticket.mesh)
  await pubsub.publish(topic, encode({ records: [newest.wire] }))
}
await node.stop()
