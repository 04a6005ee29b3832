// The embedded data. The *_data.cc files write it.

/**
 * @typedef {{least: number, most: number?}} Size
 * @typedef {string | {titles: string[], rows: string[][], unlisted: number}} Block
 *
 * @typedef {object} Nodes Columns, with an entry for each node.
 * @property {number[]} shared How much of the name before it each name starts with.
 * @property {string[]} tails The rest of the name.
 * @property {number[]} op Into `ops`.
 * @property {string[]} ops
 * @property {number[]} device Into the devices, or UNPLACED or ABSENT.
 *
 * @typedef {object} Answers
 * @property {Block[][]} sections They hold MENTION where they name a node.
 * @property {number[][]} chosen For each part of an answer, each node's section.
 * @property {number[]} mentions For each MENTION of each answer, how far its node is from that one.
 * @property {string[]} arguments For `graphplace explain`.
 *
 * @typedef {object} DeviceMemory
 * @property {number} device
 * @property {number[]} parts As MEMORY_PARTS lists them.
 * @property {Size} peak
 * @property {Size} needed With the allocator's overhead.
 * @property {number?} capacity
 * @property {number} allowance For a GPU's runtime and libraries.
 *
 * @typedef {object} Life Of one tensor.
 * @property {string} name
 * @property {number} node
 * @property {string} kind
 * @property {string} shape
 * @property {number} bytes
 * @property {boolean} isAtPeak
 * @property {[number, number][]} stretches From one position up to another.
 *
 * @typedef {object} Timeline
 * @property {number} device
 * @property {[number, number, string][]} moments Kernels started, activation bytes, the node.
 * @property {Block[][]} peak
 * @property {Life[]} lives
 * @property {number} tensors Of which those were chosen.
 * @property {boolean} hasBlock Whether a compiler keeps its tensors in one block.
 *
 * @typedef {object} Step
 * @property {number} index
 * @property {string} name
 * @property {DeviceMemory[]} devices Fullest first.
 * @property {{from: number, to: number, size: Size}[]} transfers
 * @property {Timeline[]} timelines
 * @property {number} omittedTimelines
 *
 * @typedef {{batch: number, device: number, peak: Size, needed: number}} BatchPoint
 *
 * @typedef {object} Batches
 * @property {BatchPoint[]} points Two or more, smallest first.
 * @property {number?} current
 * @property {number?} usable
 * @property {string[]} given The audit's cards.
 * @property {{name: string, usable: number}[]} cards
 *
 * @typedef {object} Layer Null is unknown.
 * @property {string} name
 * @property {string} type
 * @property {number?} parameters
 * @property {Size} variables
 * @property {Size} activations
 * @property {number?} flops
 * @property {number?} seconds
 * @property {number[]} devices The busiest first.
 * @property {number[]} variableDevices
 * @property {string[]} fates In a diff; see FATES.
 *
 * @typedef {object} LayerTransfer From one layer to another, or within one.
 * @property {"data" | "weights" | "gradients"} kind
 * @property {number} source
 * @property {number} target
 * @property {number} from
 * @property {number} to
 * @property {Size} size
 *
 * @typedef {object} Flow
 * @property {Layer[]} layers
 * @property {{source: number, target: number, isGradient: boolean, shape: string}[]} edges
 * @property {LayerTransfer[]} transfers
 *
 * @typedef {{node: number[], device: number[], value: number[], isExact: boolean}} Amounts
 *
 * @typedef {object} MapData
 * @property {Nodes} [nodes] Those that run, without call wrappers, if they differ from the page's.
 * @property {number[]} [listed] The page's node for each of those, if their numbers differ.
 * @property {Amounts} [bytes]
 * @property {Amounts} [nanoseconds]
 *
 * @typedef {object} Kernel Rates are for a second.
 * @property {string} op
 * @property {string} size
 * @property {number?} flops
 * @property {number} bytes
 * @property {number?} ofRoof
 * @property {number} ofStep
 *
 * @typedef {object} Processor
 * @property {string} name
 * @property {number?} bandwidth
 * @property {{dtype: string, flops: number}[]} roofs
 * @property {Kernel[]} kernels The longest of those that were `timed`.
 * @property {number} timed
 *
 * @typedef {{device: number, to: number, before: Size?, after: Size?, capacity: number?}} Change
 *
 * @typedef {object} Diff The nodes are the new side's, then those that were removed.
 * @property {boolean} isOfNewModel
 * @property {number[]} before Each node's old device.
 * @property {number[]} cause Into `causes`, for each node; -1 if it has not moved.
 * @property {string[]} causes
 * @property {Record<number, string>} oldNames
 * @property {Change[]} memory
 * @property {Change[]} traffic
 *
 * @typedef {object} Data
 * @property {string[]} devices
 * @property {Nodes} nodes
 * @property {Answers} [answers]
 * @property {Step[]} [steps]
 * @property {number} [firstStep]
 * @property {Batches} [batches]
 * @property {Flow} [flow]
 * @property {MapData} [map]
 * @property {Processor[]} [processors]
 * @property {Diff} [diff]
 */

const UNPLACED = -1;
// The node is on the other side of a diff only.
const ABSENT = -2;
const MENTION = "\x01";

/** @returns {Promise<Data>} */
async function readData() {
  const source = byId("data");
  const text = source.textContent ?? "";
  if (source.getAttribute("type") === "application/json") return JSON.parse(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; ++i) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** @param {Nodes} nodes */
function wholeNames({ shared, tails }) {
  let name = "";
  return tails.map((tail, node) => (name = name.slice(0, shared[node]) + tail));
}

const data = await readData();
const names = wholeNames(data.nodes);

/** @param {number} node */
function hasMoved(node) {
  return data.diff !== undefined && data.diff.cause[node] >= 0;
}
