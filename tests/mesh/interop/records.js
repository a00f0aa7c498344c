// Records and tickets, as docs/reference/protocol.md describes them. Nothing here comes from the Python code.

import { createHash } from 'node:crypto'
import { publicKeyFromRaw } from '@libp2p/crypto/keys'
import { decode, encode } from '@msgpack/msgpack'
import { base32 } from 'multiformats/bases/base32'

const RECORD = Buffer.from('echo-node/record/1\0')
const TIP = Buffer.from('echo-node/tip/1\0')
const MEMBERSHIP = new Set(['found', 'admit', 'revoke', 'leave'])

export const hex = (bytes) => Buffer.from(bytes).toString('hex')
export const same = (one, other) => Buffer.compare(one, other) === 0
const hash = (...parts) => createHash('sha256').update(Buffer.concat(parts)).digest()

function bigEndian (number, size) {
  return Buffer.from(BigInt(number).toString(16).padStart(2 * size, '0'), 'hex')
}

function expect (holds, what) {
  if (!holds) throw new Error(`wrong ${what}`)
}

export function readTicket (ticket) {
  const bytes = base32.baseDecode(ticket.slice('echo'.length))
  const raw = bytes.subarray(0, -4)
  expect(same(hash(raw).subarray(0, 4), bytes.subarray(-4)), 'checksum')
  return decode(raw)
}

function tipId ({ text, scope }) {
  const scopeId = Buffer.from(scope?.ids[0] ?? '')
  const words = text.split(/[\t-\r ]+/).filter(Boolean).join(' ')
  return hash(TIP, bigEndian(scopeId.length, 2), scopeId, Buffer.from(words))
}

export async function verify ([raw, signature, payload], mesh) {
  const header = decode(raw)
  const signed = Buffer.concat([RECORD, raw])
  const id = hash(signed)
  expect(header.v === 1, 'version')
  expect(await publicKeyFromRaw(header.author).verify(signed, signature), 'signature')
  expect(same(header.kind === 'found' ? id : header.mesh, mesh), 'mesh')
  expect(payload === null || same(hash(payload), header.payload), 'payload')
  const body = payload && decode(payload)
  if (header.kind === 'tip' && body) expect(same(tipId(body), header.tip), 'tip id')
  const lane = MEMBERSHIP.has(header.kind) ? 0 : 1
  const key = Buffer.concat([bigEndian(lane, 1), bigEndian(2 ** 32 - 1 - header.seq, 4), id])
  return { id, key, header, body, wire: [raw, signature, payload] }
}

export async function signTip (privateKey, mesh, newest, text) {
  const body = { text, tags: [] }
  const payload = encode(body)
  const raw = encode({
    v: 1,
    mesh,
    kind: 'tip',
    author: privateKey.publicKey.raw,
    seq: newest ? newest.header.seq + 1 : 0,
    prev: newest ? [newest.id] : [],
    time: Date.now(),
    payload: hash(payload),
    tip: tipId(body),
    gen: 0
  })
  return [raw, await privateKey.sign(Buffer.concat([RECORD, raw])), payload]
}

export function fingerprint (records) {
  const sum = records.reduce((total, { id }) => total + BigInt(`0x${hex(id)}`), 0n)
  return hash(bigEndian(sum % 2n ** 256n, 32), bigEndian(records.length, 8)).subarray(0, 16)
}
