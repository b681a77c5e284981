import { BlockList, isIPv4, isIPv6 } from 'node:net';

/** Loopback, private, shared, link-local and reserved ranges, and the IPv6 ones that can stand for them. */
const RANGES = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16
  198.18.0.0/15 224.0.0.0/3 ::/96 64:ff9b::/47 2002::/16 fc00::/7 fe80::/9 ff00::/8`;

const familyOf = (address: string): 'ipv4' | 'ipv6' => (address.includes(':') ? 'ipv6' : 'ipv4');

const internal = new BlockList();
for (const [start = '', bits] of RANGES.split(/\s+/).map((range) => range.split('/')))
  internal.addSubnet(start, Number(bits), familyOf(start));

/** Whether an address, or a name by its form alone, lies off the internet. */
export function isInternal(host: string): boolean {
  const address = host.replace(/^\[|\]$|\.$/g, '');
  // Node takes milliseconds to prepare its pattern for IPv6, so that is tried only where it can match.
  const isAddress = address.includes(':') ? isIPv6(address) : isIPv4(address);
  if (!isAddress) return /^[^.]*$|\.(localhost|local|internal|lan|home\.arpa)$/.test(address);
  return internal.check(address, familyOf(address));
}
